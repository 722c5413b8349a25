"""Visual question answering: open questions, scored against the answers that people gave."""
