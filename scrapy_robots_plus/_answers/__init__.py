"""What a server's answer or failure means, and what an errback gets."""
