"""The config file: its sections, and how it is read."""

from topowatchd.config.daemon import Config
from topowatchd.config.loading import load_config, parse_config

__all__ = ["Config", "load_config", "parse_config"]
