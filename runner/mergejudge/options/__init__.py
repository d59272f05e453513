"""The flags of `mergejudge run` and the inputs of the action. Each is declared once, here."""
