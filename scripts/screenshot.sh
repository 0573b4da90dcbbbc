#!/usr/bin/env bash
# Runs the demo, and makes the README's picture from its report's sections, in two columns.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/packages.sh
. scripts/browser.sh

install_packages chromium fonts-inter pngquant
RASFP_DEMO_LOG='' scripts/demo.sh

# column NAME HIDDEN: the report without what a CSS selector matches. Its cards share any spare height.
column() {
    sed "s|</style>|$2,footer{display:none}body,main{display:flex;flex-direction:column}\\
body{height:100vh}main,section{flex:auto}&|" build/report.html >"build/screenshot_$1.html"
}
column left '#places~section'
column right 'header,.headlines,section:not(#backtest,#traces,#network),.trace:nth-child(n+5)'
cat >build/screenshot.html <<'HTML'
<!DOCTYPE html>
<style>body { margin: 0; display: flex } iframe { width: 1080px; height: 2060px; border: 0 }</style>
<iframe src="screenshot_left.html"></iframe>
<iframe src="screenshot_right.html"></iframe>
HTML
browser --window-size=2160,2060 --force-device-scale-factor=0.8 --screenshot=build/screenshot.png \
    "file://$PWD/build/screenshot.html"
pngquant --force --nofs --strip --output docs/report.png 160 build/screenshot.png
