"""The two ways to accumulate gradients in a loop of the user's, and what both must know about its step."""
