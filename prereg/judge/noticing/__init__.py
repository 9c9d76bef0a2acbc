"""The scorer of noticing trials: it marks each sentence, and leaves the precedence to plain code."""
