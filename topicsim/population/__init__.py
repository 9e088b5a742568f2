"""Labels, and population risks: by sums over a table of views, or by importance sampling."""
