from .consistency import consistency_score as consistency_score
from .energy import rules_energy as rules_energy
from .graph import variable_adjacency as variable_adjacency
from .table import literal_table as literal_table
