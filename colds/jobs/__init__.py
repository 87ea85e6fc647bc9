"""Work on a whole data set.

Each job is a module or a folder: `bench`, `check`, `demo`, `infer` (with `guess`), `pack`,
`preview` and `query`. They share `cells` (a table's media cells), `inspector` (which decodes
those), `executors` (threads or Ray) and `export` (tables as files).
"""
