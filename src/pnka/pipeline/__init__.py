"""From a command or a call to a finished run: settings, subjects, and publishing. Only this package knows Hydra."""
