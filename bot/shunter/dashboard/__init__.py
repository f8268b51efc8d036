"""The read-only dashboard. `pages` and `reading` are its edge; the views are pure."""

ROUTE = "/dashboard{page:(?:/.*)?}"
