"""Tables: `dialect` finds the rows, `inference` decides the `schema` once, and `reading` applies it on every read."""
