from .springs import *
