"""One file for each action, named as its "do".

Each has `ways(project, action)`, whose second annotation names the action's class. It yields a `Writing` for each way
to write the action, the likeliest to be sound and accepted first. Either may raise `Unsuitable`.
"""
