"""A post on its way to a decision: parse, prepare, route, reconcile, decide. `Moderator` runs the steps."""
