"""Results as a card, a brief, Markdown and HTML."""
