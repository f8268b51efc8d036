"""Reads the dashboard over HTTP, as the text that a person would see."""

import html
import json
import re

import aiohttp

TOKEN = "correct-horse-battery"
PROJECT = "example/project/"
GRID = ("trunk", "queue", "pulls", "platform-linux", "platform-windows")  # these share a table


async def fetch(rig, path, headers=None, method="GET"):
    headers = {"Authorization": f"Bearer {TOKEN}"} if headers is None else headers
    url = f"{rig.server.url}/dashboard/{path}"
    async with aiohttp.request(method, url, headers=headers) as reply:
        return reply, await reply.text()


async def source(rig, path=""):
    reply, body = await fetch(rig, PROJECT + path)
    assert reply.status == 200, body
    return body


async def data(rig, path=""):
    """The page as JSON."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json"}
    reply, body = await fetch(rig, PROJECT + path, headers)
    assert (reply.status, reply.content_type) == (200, "application/json"), body
    return json.loads(body)


async def trail(rig, path):
    """The audit trail, the oldest entry first."""
    entries = reversed((await data(rig, path))["audit"])
    return [(each["actor"], each["text"]) for each in entries]


def part(markup, name):
    """The text of the section or list with that id."""
    return words("<" + re.split("</section>|</dl>", markup.partition(f'id="{name}"')[2])[0])


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def rows(markup, within=""):
    """The rows of all tables, or of the one at the element with that id."""
    if within:
        markup = re.split(
            "</tbody>" if within in GRID else "</table>", markup.partition(f'id="{within}"')[2]
        )[0]
    found = re.findall(r'<tr>\s*(<t(?:d|h scope="row").*?)</tr>', markup, re.S)
    return [words(row) for row in found]
