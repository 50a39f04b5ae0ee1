"""The code behind the book's chapters and studies. It needs the `book` extra."""
