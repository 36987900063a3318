#!/bin/sh
# The probe of the unit tests. A script that a test wrote could not be run while another test forks.
eval "$SCRIPT"
