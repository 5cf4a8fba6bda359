import ast
from collections import defaultdict
from pathlib import Path

import workboard


def test_no_class_name_means_two_things():
    root = Path(workboard.__file__).parent
    homes = defaultdict(list)
    for path in root.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(str(path.relative_to(root)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
