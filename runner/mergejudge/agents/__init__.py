"""The agents that attempt a task: our own, a plain chat model, Claude Code, Codex, or any command."""
