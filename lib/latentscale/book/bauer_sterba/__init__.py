"""Bauer and Sterba (2011): linear REML, PQL and ML for ordinal outcomes in clusters."""
