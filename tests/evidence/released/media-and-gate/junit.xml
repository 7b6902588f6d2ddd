<?xml version='1.0' encoding='utf-8'?>
<testsuites name="proofkit" tests="2" failures="0" errors="0" skipped="0" time="0.0"><testsuite name="proofkit" tests="2" errors="0" failures="0" skipped="0" time="0"><testcase name="retries" classname="proofkit.proofs"><system-out>proven
base-n0-r1: pass, fired 0
head-n0-r1: pass, fired 0
base-n1-r1: bug, fired 1
head-n1-r1: pass, fired 1
Not verified: Each cell ran only once: a single repeat cannot rule out a race (see --repeat).</system-out></testcase><testcase name="python3 -c 'import logic; assert logic.attempt() == '&quot;'&quot;'done'&quot;'&quot;''" classname="proofkit.gates" /></testsuite></testsuites>
