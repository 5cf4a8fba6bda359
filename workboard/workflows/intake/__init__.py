"""Work that arrives in bulk or by itself: plans, schedules, and a forge's issues."""
