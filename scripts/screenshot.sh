#!/usr/bin/env bash
# Runs the demo, and makes the README's picture from three parts of its report.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/browser.sh

install_packages chromium fonts-inter pngquant
RASFP_DEMO_LOG='' scripts/demo.sh
cat >build/screenshot.html <<'HTML'
<!DOCTYPE html>
<style>
body { margin: 0; display: grid; grid: 590px 1110px / 1080px 1080px; background: #f4f5f7 }
iframe { width: 100%; height: 100%; border: 0 }
iframe + iframe { margin-top: 20px; height: calc(100% - 20px) }
</style>
<iframe src="report.html" style="grid-row: span 2"></iframe>
<iframe src="report.html#backtest"></iframe>
<iframe src="report.html#traces"></iframe>
HTML
browser --window-size=2160,1700 --force-device-scale-factor=0.8 --screenshot=build/screenshot.png \
    "file://$PWD/build/screenshot.html"
pngquant --force --nofs --strip --output docs/report.png 64 build/screenshot.png
