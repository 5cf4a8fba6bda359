"""What each row waits for: the readings that it is judged by, `why`, the needs, and telling the operator of them."""
