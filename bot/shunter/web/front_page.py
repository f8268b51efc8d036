"""The page at `/`, for whoever has just started the server. It is public, so it tells no more."""

from aiohttp import web

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Shunter</title>
<h1>Shunter is running</h1>
<p>The <a href="dashboard/">dashboard</a> is off until <code>SHUNTER_ACCESS_TOKEN</code> is set in
the server's environment or its <code>.env</code>, for example to the output of
<code>openssl rand -hex 24</code>. Sign in with any user name, and that token as the password.
<p><code>shunter doctor</code> tests the installation.
"""


async def front_page(request: web.Request) -> web.Response:
    headers = {"Content-Security-Policy": "default-src 'none'", "X-Robots-Tag": "noindex"}
    return web.Response(text=_PAGE, content_type="text/html", headers=headers)
