"""A page's MyST prose as the plain Markdown that Jupyter shows, and back."""

import posixpath
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path
from urllib.parse import quote

from markdown_it import MarkdownIt
from pybtex.database import parse_file
from pybtex.richtext import Text

from latentscale.files import listed
from latentscale.publishing import QUOTE
from latentscale.publishing.pages import page_name

_DIRECTIVE = re.compile(r"\{([\w-]+)\}\s*(.*)")
_OPTIONS = re.compile(r"\A(:[\w-]+:.*\n)+")
_LABEL = re.compile(r"^\(([\w-]+)\)=$(?=(?:\n+#+ (.*))?)", re.MULTILINE)
_ROLE = re.compile(r"\{([\w:]+)\}`([^`]+)`")
_LINK_WITHIN = re.compile(r"(?<![\w\]!])\[([^\[\]]*)\]\((?!https?:)#?([\w./-]+)(?:#[\w-]+)?\)")
_TO_NOTEBOOK = re.compile(r"\]\((?!https?:)([\w./-]+)\.ipynb(#\S*)?\)")
_ASSET = re.compile(r'<a href="\.\./assets/[^>]*>(.*?)</a>')
_DEFINITION = re.compile(r"^(\S.*)\n: ", re.MULTILINE)


class Targets:
    """What the book's links and citations point to."""

    def __init__(self, book: Path) -> None:
        self.titles: dict[str, str] = {}
        self.labels: dict[str, tuple[str, str]] = {}  # the page, and the heading
        for path in listed(book, "**/*.md"):
            text, page = path.read_text(encoding="utf-8-sig"), page_name(book, path)
            self.titles[page] = next(iter(re.findall(r"(?m)^# (.*)", text)), path.stem)
            self.labels |= {label: (page, heading) for label, heading in _LABEL.findall(text)}
        self.works = {
            k: v for bib in listed(book, "*.bib") for k, v in parse_file(bib).entries.items()
        }

    def cited(self, key: str) -> tuple[str, str]:
        """A work's authors and year."""
        if key not in self.works:
            return key, "no date"
        persons = self.works[key].persons
        people = persons.get("author") or persons.get("editor", [])
        names = [" ".join(one.prelast_names + one.last_names) for one in people]
        authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
        return _text(authors), self.works[key].fields.get("year", "")


class PlainMarkdown:
    """For one page. A citation becomes a name and a year, and a quoted value <<name>>.

    If the page's notebook is `linked`, a link within the book leads to another notebook. Otherwise
    it becomes its text.
    """

    def __init__(self, targets: Targets, page: str, linked: bool = False) -> None:
        self._targets, self._page, self._linked = targets, page, linked
        self._blocks: dict[str, list[str]] = {}
        self._spans: dict[str, str] = {}

    def blocks(self, source: str) -> Iterator[str]:
        """Each paragraph, list, table or box in turn."""
        for myst, fence in _split(source):
            if text := self._block(myst, fence).strip("\n"):
                self._blocks.setdefault(text, []).append(myst)
                yield text

    def restored(self, texts: Iterable[str]) -> str:
        """The MyST of some edited prose, once `blocks` has seen the page.

        An untouched block is as it was. An edited one gets its links, citations and values back.
        """
        parts = []
        for text, fence in (block for one in texts for block in _split(one)):
            if known := self._blocks.get(text):
                parts.append(known.pop(0) if len(known) > 1 else known[0])
            else:
                parts.append(text if fence else self._with_spans(text))
        return re.sub(r"(?m)^(\([\w-]+\)=\n)\n", r"\1", "\n\n".join(parts))

    def _with_spans(self, text: str) -> str:
        if self._spans:
            known = "|".join(map(re.escape, sorted(self._spans, key=len, reverse=True)))
            text = re.sub(known, lambda found: self._spans[found[0]], text)
        return QUOTE.sub(r"{glue:text}`\1`", _TO_NOTEBOOK.sub(r"](\1.md)", text))

    def _block(self, text: str, fence: tuple[str, str] | None) -> str:
        if fence is None:
            return self._prose(text)
        if directive := _DIRECTIVE.fullmatch(fence[0]):
            box = self._box(directive[1], self._prose(directive[2]), fence[1])
            return box or self._unseen(directive[1])
        return text

    def _box(self, name: str, title: str, content: str) -> str:
        if name == "eval-rst":
            names = re.findall(r"\.\. auto\w+:: ([\w.]+)", content)
            return "\n".join(f'- For its documentation, run `help("{one}")`.' for one in names)
        if name == "bibliography":
            works = self._targets.works.items()
            cited = ((*self._targets.cited(k), _text(v.fields.get("title", ""))) for k, v in works)
            return "\n".join(f"- {who} ({year}). {what}" for who, year, what in sorted(cited))
        body = "\n\n".join(self._block(*block) for block in _split(_OPTIONS.sub("", content)))
        if name == "dropdown" or content.startswith(":class: dropdown"):
            return f"<details><summary>{escape(title)}</summary>\n\n{body}\n\n</details>"
        if not body:
            return ""
        boxed = body if name == "tab-set" else f"**{title or name.capitalize()}**\n\n{body}"
        return textwrap.indent(boxed, "> ", lambda _: True)

    def _prose(self, text: str) -> str:
        text = self._swap(_LABEL, lambda label, _: self._unseen(label), text)
        text = self._swap(_ROLE, self._role, self._swap(_LINK_WITHIN, self._link, text))
        return _DEFINITION.sub(r"**\1:** ", _ASSET.sub(r"\1", text))

    def _swap(self, pattern: re.Pattern[str], plain: Callable[..., str], text: str) -> str:
        def swapped(found: re.Match[str]) -> str:
            if new := plain(*found.groups()):
                self._spans[new] = found[0]
            return new

        return pattern.sub(swapped, text)

    def _unseen(self, name: str) -> str:
        """Keeps the place of something that only the book shows."""
        return f"<!-- {name} -->" if self._linked else ""

    def _role(self, name: str, content: str) -> str:
        if name == "glue:text":
            return f"<<{content}>>"
        if name.startswith("cite"):
            works = [self._targets.cited(key.strip()) for key in content.split(",")]
            if name == "cite:t":
                return " and ".join(f"{authors} ({year})" for authors, year in works)
            return f"({'; '.join(f'{authors}, {year}' for authors, year in works)})"
        text, explicit, target = content.removesuffix(">").partition(" <")
        if name.startswith("py:"):
            return f"`{text.rpartition('.')[2] if text.startswith('~') else text}`"
        return self._link(text, target) if explicit else self._link("", text)

    def _link(self, text: str, target: str) -> str:
        folder, titles = posixpath.dirname(self._page), self._targets.titles
        named = posixpath.normpath(posixpath.join(folder, target.removesuffix(".md"))).lstrip("/")
        page, heading = self._targets.labels.get(target, (named, ""))
        title = heading or titles.get(page, target)
        if not self._linked or page not in titles:
            return text or f"“{title}”"
        part = "" if title == titles[page] else f"#{quote(heading.replace(' ', '-'))}"
        return f"[{text or title}]({notebook_link(self._page, page)}{part * bool(heading)})"


def notebook_link(page: str, other: str) -> str:
    """From one page's notebook to another's."""
    return quote(f"{posixpath.relpath(other, posixpath.dirname(page) or '.')}.ipynb")


def _split(source: str) -> Iterator[tuple[str, tuple[str, str] | None]]:
    """The text of each block, with the heading and the content of one that is code or a fence."""
    lines, start, depth = source.splitlines(), 0, 0
    tokens = [token for token in MarkdownIt().parse(source) if token.map and not token.level]
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "html_block":  # a fold is one block, whatever it holds
            depth += token.content.count("<details") - token.content.count("</details")
        if depth > 0 and following:
            continue
        end = following.map[0] if following and following.map else len(lines)
        code = token.type in ("fence", "code_block")
        yield (
            "\n".join(lines[start:end]).strip("\n"),
            (token.info.strip(), token.content) if code else None,
        )
        start = end


def _text(latex: str) -> str:
    return Text.from_latex(latex).render_as("text")
