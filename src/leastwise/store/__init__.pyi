from .file import load as load
from .file import save as save
