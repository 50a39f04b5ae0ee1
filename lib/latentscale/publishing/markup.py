"""A chapter's MyST prose as the plain Markdown that Jupyter shows."""

import re
import textwrap
from collections.abc import Iterator
from html import escape
from pathlib import Path

from markdown_it import MarkdownIt
from pybtex.database import parse_file
from pybtex.richtext import Text

_DIRECTIVE = re.compile(r"\{([\w-]+)\}\s*(.*)")
_OPTIONS = re.compile(r"\A(:[\w-]+:.*\n)+")
_LABEL = re.compile(r"^\(([\w-]+)\)=\n?(?=(?:#+ (.*))?)", re.MULTILINE)
_ROLE = re.compile(r"\{([\w:]+)\}`([^`]+)`")
_LINK_WITHIN = re.compile(r"(?<![\w\]])\[([^\[\]]*)\]\((?!https?:)#?([\w./-]+)\)")
_ASSET = re.compile(r'<a href="\.\./assets/[^>]*>(.*?)</a>')
_DEFINITION = re.compile(r"^(\S.*)\n: ", re.MULTILINE)


class PlainMarkdown:
    """Turns citations into names and years, and links within the book into their text."""

    def __init__(self, book: Path) -> None:
        self._titles: dict[str, str] = {}
        for page in book.rglob("*.md"):
            text = page.read_text(encoding="utf-8")
            self._titles[page.stem] = next(iter(re.findall(r"(?m)^# (.*)", text)), page.stem)
            self._titles |= dict(_LABEL.findall(text))
        self._works = {
            k: v for bib in book.glob("*.bib") for k, v in parse_file(bib).entries.items()
        }

    def blocks(self, source: str) -> Iterator[str]:
        """Each paragraph, list, table or box in turn. A quoted value becomes <<name>>."""
        lines = source.splitlines()
        for token in MarkdownIt().parse(source):
            if token.level or not token.map:
                continue
            text = "\n".join(lines[slice(*token.map)])
            if token.type == "fence" and (directive := _DIRECTIVE.fullmatch(token.info.strip())):
                text = self._box(directive[1], self._prose(directive[2]), token.content)
            elif token.type not in ("fence", "code_block"):
                text = self._prose(text)
            if text.strip():
                yield text.strip("\n")

    def _box(self, name: str, title: str, content: str) -> str:
        if name == "eval-rst":
            names = re.findall(r"\.\. auto\w+:: ([\w.]+)", content)
            return "\n\n".join(f"For its documentation, run `help({one})`." for one in names)
        body = "\n\n".join(self.blocks(_OPTIONS.sub("", content)))
        if name == "dropdown" or content.startswith(":class: dropdown"):
            return f"<details><summary>{escape(title)}</summary>\n\n{body}\n\n</details>"
        if name == "tab-set" or not body:
            return body
        boxed = f"**{title or name.capitalize()}**\n\n{body}"
        return textwrap.indent(boxed, "> ", lambda _: True)

    def _prose(self, text: str) -> str:
        text = _ROLE.sub(lambda role: self._role(*role.groups()), _LABEL.sub("", text))
        text = _LINK_WITHIN.sub(lambda link: link[1] or self._title(link[2]), text)
        return _DEFINITION.sub(r"**\1:** ", _ASSET.sub(r"\1", text))

    def _role(self, name: str, content: str) -> str:
        if name == "glue:text":
            return f"<<{content}>>"
        if name.startswith("cite"):
            works = [self._work(key.strip()) for key in content.split(",")]
            if name == "cite:t":
                return " and ".join(f"{authors} ({year})" for authors, year in works)
            return f"({'; '.join(f'{authors}, {year}' for authors, year in works)})"
        text, explicit, _ = content.partition(" <")
        if name.startswith("py:"):
            return f"`{text.rpartition('.')[2] if text.startswith('~') else text}`"
        return text if explicit else self._title(content)

    def _title(self, target: str) -> str:
        return f"“{self._titles.get(Path(target).stem) or target}”"

    def _work(self, key: str) -> tuple[str, str]:
        if key not in self._works:
            return key, "no date"
        persons = self._works[key].persons
        people = persons.get("author") or persons.get("editor", [])
        names = [" ".join(one.prelast_names + one.last_names) for one in people]
        authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
        return Text.from_latex(authors).render_as("text"), self._works[key].fields.get("year", "")
