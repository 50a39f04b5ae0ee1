"""Studies that go past the papers. They are ours, and replicate nothing."""
