"""Fetching and caching robots.txt and the other policy files."""
