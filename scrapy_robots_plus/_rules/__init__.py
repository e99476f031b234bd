"""One origin's rules, as a crawl applies them."""
