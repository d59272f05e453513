"""How each test runner is made to report every test in a form that a program can read."""
