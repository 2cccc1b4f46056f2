"""The home page, from which a crew starts, stops and corrects searches. It also serves each mission's own page."""
