#!/usr/bin/env bash
# Runs the demo, and makes the README's picture from four parts of its report.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/browser.sh

install_packages chromium fonts-inter pngquant
RASFP_DEMO_LOG='' scripts/demo.sh
cat >build/screenshot.html <<'HTML'
<!DOCTYPE html>
<style>
body { margin: 0; display: grid; grid: 580px 675px 620px / 1080px 1080px; background: #f4f5f7 }
iframe { width: 100%; height: 100%; border: 0 }
iframe + iframe { margin-top: 20px; height: calc(100% - 20px) }
</style>
<iframe src="report.html" style="grid-row: span 3"></iframe>
<iframe src="report.html#backtest"></iframe>
<iframe src="report.html#traces"></iframe>
<iframe src="report.html#network"></iframe>
HTML
browser --window-size=2160,1875 --force-device-scale-factor=0.8 --screenshot=build/screenshot.png \
    "file://$PWD/build/screenshot.html"
pngquant --force --nofs --strip --output docs/report.png 160 build/screenshot.png
