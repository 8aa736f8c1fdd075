"""What Streamlit runs on every change of a control. Its one argument is the data directory."""

import sys
from pathlib import Path

from gbm_pipeline.apps.dashboard.screen import show_dashboard

show_dashboard(Path(sys.argv[1]))
