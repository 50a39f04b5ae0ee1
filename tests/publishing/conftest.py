import pytest

from latentscale.publishing.sources import copy_sources


@pytest.fixture
def book_of(tmp_path, monkeypatch):
    """Make the working directory a project with the example study and some {name: text} pages."""

    def make(pages):
        copy_sources(tmp_path)
        for params in (tmp_path / "params").glob("*.yml"):
            if params.stem != "example":
                params.unlink()
        root, *others = pages
        listed = f"chapters: {[{'file': name} for name in others]}" if others else ""
        (tmp_path / "book" / "_toc.yml").write_text(f"format: jb-book\nroot: {root}\n{listed}")
        for name, text in pages.items():
            (tmp_path / "book" / f"{name}.md").write_text(text, encoding="utf-8")
        monkeypatch.chdir(tmp_path)
        return tmp_path

    return make
