"""Reject a class that combines two models if one would silently replace a step of the other."""

from inspect import isfunction


def check_base_classes(cls: type, root: type) -> None:
    """Raise a TypeError if a method of one base of `cls` hides that of an unrelated base.

    Only subclasses of `root` are compared. A method that calls `super()` hides nothing.
    """
    # `issubclass` would corrupt the caches of ABCMeta while `cls` is still being created.
    bases = [base for base in cls.__mro__[1:] if root in base.__mro__]
    terminal_owners: dict[str, type] = {}
    for base in bases if len(cls.__bases__) > 1 else []:
        for name, method in vars(base).items():
            if not isfunction(method) or name.startswith("__") or name in vars(cls):
                continue
            owner = terminal_owners.get(name)
            if owner is None and "super" not in method.__code__.co_names:
                terminal_owners[name] = base
            elif owner and base not in owner.__mro__ and vars(owner)[name] is not method:
                raise TypeError(
                    f"{cls.__name__} inherits {name!r} from both {owner.__name__} and "
                    f"{base.__name__}, and would ignore the second. Reorder the base classes, "
                    f"or define {name!r} in {cls.__name__}."
                )
