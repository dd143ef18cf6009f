<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <prop id="network/crosstraffic" value="no"/>
    <prop id="contexts/stack-size" value="256"/>
    <prop id="smpi/coll-selector" value="ompi"/>
    <!-- These two make simulating faster. Copying a communicator broadcasts, and SimGrid 3.32
         searches one list of all buffered sends as each ends. So none is buffered. -->
    <prop id="smpi/bcast" value="binomial_tree"/>
    <prop id="smpi/send-is-detached-thresh" value="0"/>
    <!-- Computing takes no time, so the result does not depend on the machine that simulates. -->
    <prop id="smpi/simulate-computation" value="no"/>
    <prop id="smpi/wtime" value="0"/>
    <!-- Seconds for a rank to start a send, blocking or not. -->
    <prop id="smpi/os" value="0:2e-7:0"/>
    <prop id="smpi/ois" value="0:2e-7:0"/>
    <!-- polling.cpp charges for polls. -->
    <prop id="smpi/iprobe" value="0"/>
    <prop id="smpi/test" value="0"/>
  </config>
  <!-- A host is one rank. Every route has a latency of 1 ns and no limit on its bandwidth, because
       network.cpp works out how long each message takes. -->
  <zone id="machine" routing="Full">
    <cluster id="ranks" prefix="rank" radical="0-4095" suffix="" speed="1Gf"
             bw="1e18Bps" lat="0.5ns" loopback_bw="1e18Bps" loopback_lat="1ns"/>
  </zone>
</platform>
