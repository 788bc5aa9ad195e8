"""What the commands that learn without a target share, and the statistics behind their verdicts."""
