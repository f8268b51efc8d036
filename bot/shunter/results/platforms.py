"""Which platform a job belongs to, and what a job is called across commits and fleets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType

from shunter import globs

PLATFORMS = (
    "linux",
    "linux-cuda",
    "windows",
    "windows-cuda",
    "macos",
    "rocm",
    "xla",
    "android",
    "ios",
    "docs",
    "lint",
    "other",
)


def _words(alternatives: str) -> re.Pattern[str]:
    """Whole words, which a version may follow: `cuda12.1` holds `cuda`, `barracuda` does not."""
    return re.compile(rf"(?<![a-z0-9])(?:{alternatives})(?![a-z])")


_PURPOSES = {
    "lint": _words(
        r"[a-z]{0,8}lint(?:s|ers?|ing|runner)?|pre.?commit|flake8|mypy|pyright|clippy|shellcheck"
        r"|(?:rust|go)?fmt|format(?:ting)?|clang.tidy|prettier|codespell|type.?check"
        r"|(?:code|check).?style|style.check"
    ),
    "docs": _words(r"docs?|documentation|sphinx|mkdocs|doxygen|rustdoc"),
}
# Platforms that are built and tested on another system's runners.
_TARGETS = {
    "android": _words(r"android(?:eabi)?"),
    "ios": _words(r"ios|iphoneos"),
    "rocm": _words(r"rocm|amdgpu|mi[23]\d\dx?|gfx\d+a?"),
    "xla": _words(r"xla(?!_[a-z])|tpu"),  # `xla_ops` names a group of tests
}
_SYSTEMS = {
    "windows": _words(r"win(?:dows)?|msvc|mingw"),
    "macos": _words(r"mac(?:osx?)?|osx|darwin"),
    # `l-x86...` and `l-arm64...` are PyTorch's short labels for Linux runners.
    "linux": _words(
        r"(?:many|musl|alma)?linux|manywheel|ubuntu|debian|alpine|centos|fedora|rhel"
        r"|l-b?(?:x86|arm64)[a-z]*"
    ),
}
_CUDA = _words(r"cuda|cudnn|nvidia|cu1\d\d|sm_?\d\d|[abhv][12]00|a10g")
_GPU = _words(r"(?:multi)?gpus?")
_OTHER_GPU = _words(r"xpu|intel|mps|vulkan")
_MIXED_WORK = _words(r"and")
_TESTS = _words(r"tests?")

_NOISE = re.compile(r"\$\{\{[^{}]*\}\}|(?<![a-z0-9])(?:no|non|without)[ _-](?:cuda|gpu|docs?)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_MATRIX_VALUES = re.compile(r"\([^()]*(?:\)|$)")  # GitHub may cut a long name short

_LABEL_START = r"(?<![^\s(,\[])"
# PyTorch's fleets, and any dotted experiments in front of a `linux.2xlarge` kind of label.
_USUAL_PREFIX = re.compile(
    _LABEL_START
    + r"(?:(?:[A-Za-z][\w-]*\.){1,3}?(?=(?:linux|windows|macos)[.-])|lf\.(?:c\.)?|(?:lf|mt)-)"
)
_NUMBER_PAIR = re.compile(r"(?<=[(,]) ?(\d{1,4}), (\d{1,4})(?=[,)])")
_SPELT_SHARD = re.compile(
    r"(?<![\w.])(?:shard[ _:#-]*\d+(?:(?:/| of )\d+)?|\d+(?:/| of )\d+)(?![\w.])", re.IGNORECASE
)

_CustomPlatforms = tuple[tuple[str, tuple[str, ...]], ...]


def platform_of(
    job_name: str,
    runner_labels: Sequence[str],
    workflow: str,
    custom: Mapping[str, Sequence[str]] = MappingProxyType({}),
) -> str:
    """The first `custom` platform with a matching pattern, else one of `PLATFORMS`.

    `workflow` is the workflow's name or file name.
    """
    patterns = tuple((platform, tuple(each)) for platform, each in custom.items())
    return _platform_of(job_name, tuple(runner_labels), workflow, patterns)


def strip_prefix(text: str, prefixes: Iterable[str]) -> str:
    """Remove fleet prefixes from a runner label, or from the labels inside a job name."""
    return _strip_prefix(text, tuple(prefixes))


@lru_cache(maxsize=8192)
def _strip_prefix(text: str, prefixes: tuple[str, ...]) -> str:
    longest_first = sorted(filter(None, prefixes), key=len, reverse=True)
    if not longest_first:
        return text
    return re.sub(f"{_LABEL_START}(?:{'|'.join(map(re.escape, longest_first))})+", "", text)


def job_key(name: str, prefixes: Iterable[str] = ()) -> str:
    """The name without fleet prefix, shard and `unstable` marker, to compare across commits."""
    return _job_key(name, tuple(prefixes))


@lru_cache(maxsize=8192)
def _job_key(name: str, prefixes: tuple[str, ...]) -> str:
    name = _USUAL_PREFIX.sub("", strip_prefix(name, prefixes))
    name = _MATRIX_VALUES.sub(_without_shard, _SPELT_SHARD.sub("", name))
    return " ".join(name.split())


@lru_cache(maxsize=8192)
def shard_count(name: str) -> int | None:
    """The M of matrix values "N, M" that `job_key` takes for a shard."""
    pairs = _NUMBER_PAIR.finditer(name)
    return next((int(pair[2]) for pair in pairs if int(pair[1]) <= int(pair[2])), None)


def _without_shard(match: re.Match[str]) -> str:
    text = match[0]
    # A lone number is as likely a version, so only "shard, count" is taken for a shard.
    for pair in _NUMBER_PAIR.finditer(text):
        if int(pair[1]) <= int(pair[2]):
            text = text[: pair.start()] + text[pair.end() :]
            break
    values = [value.strip() for value in text.strip("()").split(",")]
    kept = [value for value in values if value and value.lower() != "unstable"]
    return f"({', '.join(kept)})" if kept else ""


@lru_cache(maxsize=16_384)
def _platform_of(
    job_name: str, labels: tuple[str, ...], workflow: str, custom: _CustomPlatforms
) -> str:
    texts = {text.lower() for text in (job_name, *labels)}
    texts |= {_USUAL_PREFIX.sub("", text) for text in texts}
    for platform, patterns in custom:
        if any(globs.matches(pattern.lower(), text) for pattern in patterns for text in texts):
            return platform
    workflow = workflow.removeprefix(".github/workflows/")
    return _by_words(_plain(job_name), _plain(" ".join(labels)), _plain(workflow))


def _plain(text: str) -> str:
    return _NOISE.sub(" ", _CAMEL_HUMP.sub(" ", text).lower())


def _by_words(name: str, labels: str, workflow: str) -> str:
    title = _MATRIX_VALUES.sub(" ", name)
    purpose = _purpose(title) or (None if _TESTS.search(workflow) else _purpose(workflow))
    if purpose:
        return purpose

    target = _first(_TARGETS, title, name, labels)
    if target:
        return target
    system = _first(_SYSTEMS, title, name, labels)
    # A Linux runner says little: workflows for every platform do their chores on one.
    if system in (None, "linux") and not _first(_SYSTEMS, name):
        target = _only(_TARGETS, workflow)
        system = _only(_SYSTEMS, workflow) or system
    if target:
        return target
    if system != "macos" and _uses_cuda(f"{name} {labels}"):
        return f"{system or 'linux'}-cuda"
    return system or "other"


def _purpose(text: str) -> str | None:
    return None if _MIXED_WORK.search(text) else _first(_PURPOSES, text)


def _uses_cuda(text: str) -> bool:
    return bool(_CUDA.search(text) or (_GPU.search(text) and not _OTHER_GPU.search(text)))


def _first(kinds: Mapping[str, re.Pattern[str]], *texts: str) -> str | None:
    """The kind named earliest, in the first text that names one."""
    for text in texts:
        found = [(hit.start(), kind) for kind, word in kinds.items() if (hit := word.search(text))]
        if found:
            return min(found)[1]
    return None


def _only(kinds: Mapping[str, re.Pattern[str]], text: str) -> str | None:
    found = [kind for kind, word in kinds.items() if word.search(text)]
    return found[0] if len(found) == 1 else None
