"""Multiple-choice questions, answered with a letter or by the likelihood of each option."""
