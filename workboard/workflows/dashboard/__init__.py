"""The operator's view of the whole fleet: `top`, the page and the report."""
