"""`ghirbal run` with the commit moved before the write, to show that the chaos run notices lost posts."""

from ghirbal.cli import main
from ghirbal.stream.deliver import BatchWriter

write, commit = BatchWriter._write, BatchWriter._commit
BatchWriter._write = lambda self, batch, decisions: (commit(self, batch), write(self, batch, decisions))
BatchWriter._commit = lambda self, batch: None
main()
