"""From files to data frames."""
