"""`ghirbal run` with the commit moved before the flush, to show that the chaos run notices lost posts."""

import inspect
import textwrap

from ghirbal.cli import main
from ghirbal.stream import delivery

lines = textwrap.dedent(inspect.getsource(delivery.Outlet.deliver)).splitlines()
[flush] = [number for number, line in enumerate(lines) if "._flush(" in line]
[commit] = [number for number, line in enumerate(lines) if "._commit(" in line]
lines.insert(flush, lines.pop(commit))
exec("\n".join(lines), vars(delivery))
delivery.Outlet.deliver = delivery.deliver
main()
