<?xml version='1.0' encoding='utf-8'?>
<testsuites name="proofkit" tests="1" failures="0" errors="0" skipped="0" time="0.0"><testsuite name="proofkit" tests="1" errors="0" failures="0" skipped="0" time="0"><testcase name="proven" classname="proofkit.proofs"><system-out>proven
base-n0-r1: pass, fired 0
head-n0-r1: pass, fired 0
base-n0-r2: pass, fired 0
head-n0-r2: pass, fired 0
base-n1-r1: bug, fired 1
head-n1-r1: pass, fired 1
base-n1-r2: bug, fired 1
head-n1-r2: pass, fired 1</system-out></testcase></testsuite></testsuites>
