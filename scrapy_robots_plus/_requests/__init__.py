"""What a request is: its origin, its real target, its kind and its queue."""
