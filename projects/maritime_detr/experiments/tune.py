"""Fine-tunes a model on a crew's verdicts, and says what that gained and what it cost."""
