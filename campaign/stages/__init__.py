"""The kinds of stage: what determines each one's result, and the commands that make it."""
