from .options import ReadOptions as ReadOptions
from .read import read_table as read_table
from .recipe import Recipe as Recipe
from .table import Table as Table
from .write import write_table as write_table
