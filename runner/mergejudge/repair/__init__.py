"""Has an agent write a patch for what failed, and proves the patch before it is offered."""
