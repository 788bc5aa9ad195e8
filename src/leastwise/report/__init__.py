"""Views of the workflow's records. Each lays its record out once, as a document of plain blocks, and
`terminal`, `page` and `plain` render it as text, HTML and JSON.
"""
