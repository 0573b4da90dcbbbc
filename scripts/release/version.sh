# shellcheck shell=bash disable=SC2034
VERSION=$(sed -n "s/^default_version = '\(.*\)'/\1/p" rasfp.control)
