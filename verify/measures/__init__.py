"""The numbers on the two sides of a claim."""

from verify.measures.draws import TableDraws
from verify.measures.exact import Exact, larger
from verify.measures.quantities import Inputs, Quantities
from verify.measures.readings import Readings
