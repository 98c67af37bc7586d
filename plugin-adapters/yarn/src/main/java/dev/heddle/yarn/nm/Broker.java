package dev.heddle.yarn.nm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.heddle.yarn.link.Messages;
import dev.heddle.yarn.link.Settings;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.Time;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnRuntimeException;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.Container;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.container.ContainerState;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.resourceplugin.deviceframework.DeviceMappingManager;
import org.apache.hadoop.yarn.server.nodemanager.util.NodeManagerHardwareUtils;

/** Gets each container its devices from the agent, and gives them back, under any executor. */
final class Broker {
  private static final String AGENT_WAIT = "heddle.agent-wait-ms";
  private static final String DEVICE_WAIT = "heddle.device-wait-ms";
  private static final String OWN_VARIABLES = "HEDDLE_DEVICES";
  private static final long LONGEST_PAUSE_MILLIS = 200;

  /** Hadoop makes the listener, the executor and the plugins by reflection, and gives them no way to each other. */
  private static volatile Broker running;

  final Context context;
  final Internals internals;
  final Settings settings;
  final AgentClient agent;
  private final Mode mode;
  private final Jobs jobs;
  private final long deviceWaitMillis;
  /** The containers that the agent may hold something for. The end of any other costs no call. */
  private final Set<ContainerId> mentioned = ConcurrentHashMap.newKeySet();

  private Broker(Context context, Internals internals) throws IOException {
    Configuration conf = context.getConf();
    this.context = context;
    this.internals = internals;
    settings = new Settings(conf);
    mode = Mode.of(conf);
    jobs = new Jobs(conf);
    deviceWaitMillis = conf.getLong(DEVICE_WAIT, 60_000);
    agent = new AgentClient(settings, hello(conf), this::snapshot, conf.getLong(AGENT_WAIT, 10_000));
  }

  /** Runs before the NodeManager makes its plugins and its executor, or reads its own size. */
  static Broker start(Context context, Internals internals) {
    try {
      Broker broker = new Broker(context, internals);
      broker.agent.start();
      if (broker.mode == Mode.STOCK) {
        StockLaunchHook.install(context.getConf());
      } else {
        for (String resource : broker.settings.resources) {
          int count = broker.stockOf(resource).path("counted").size();
          context.getConf().setInt(YarnConfiguration.NM_RESOURCES_PREFIX + resource, count);
        }
      }
      running = broker;
      return broker;
    } catch (IOException | InterruptedException e) {
      throw new YarnRuntimeException("Heddle cannot start: " + e, e);
    }
  }

  static Broker running() {
    if (running == null) {
      throw new YarnRuntimeException("Heddle needs " + ContainerListener.class.getName() + " in "
          + YarnConfiguration.NM_CONTAINER_STATE_TRANSITION_LISTENERS);
    }
    return running;
  }

  JsonNode stockOf(String resource) {
    return agent.stock().path("resources").path(resource);
  }

  boolean asksForDevices(Container container) {
    return counts(container).size() > 0;
  }

  /** Drops the device variables that the submitter set. Empty ones also hide the devices from vendors' libraries. */
  void resetVariables(Container container) {
    Map<String, String> env = container.getLaunchContext().getEnvironment();
    env.keySet().removeIf(name -> name.startsWith(OWN_VARIABLES));
    boolean asks = asksForDevices(container);
    for (JsonNode name : agent.stock().path("variables")) {
      env.compute(name.asText(), (key, submitted) -> asks ? null : "");
    }
    if (!asks) {
      env.put(OWN_VARIABLES, "");
    }
  }

  /** The agent's `assigned` message. Asking again for one container gives the same devices. */
  JsonNode assign(Container container) throws IOException {
    if (container.getContainerTokenIdentifier().getExecutionType() == ExecutionType.OPPORTUNISTIC) {
      throw new IOException("Heddle gives no devices to an opportunistic container, because the ResourceManager does"
          + " not count it against the node: ask for a guaranteed one");
    }
    ContainerId id = container.getContainerId();
    ObjectNode request = Records.identity(container);
    request.set("counts", counts(container));
    mentioned.add(id);
    try {
      internals.recoverAsRequested(context.getNMStateStore(), id);
      JsonNode assigned = askUntilAssigned(container, request);
      for (String resource : settings.resources) {
        JsonNode devices = assigned.path("resources").path(resource).path("devices");
        // YARN's device framework records them itself.
        if (devices.size() > 0 && mode != Mode.STOCK) {
          context.getNMStateStore()
              .storeAssignedResources(container, resource, new ArrayList<>(Records.toDevices(devices)));
        }
      }
      return assigned;
    } catch (InterruptedException e) {
      // The NodeManager is stopping. A launch that returned would be stored as failed, and so lost to the next one.
      while (context.getNMStateStore().canRecover()) {
        LockSupport.park();
        // park returns at once for as long as the thread is marked as interrupted.
        Thread.interrupted();
      }
      throw new InterruptedIOException("Interrupted while waiting for devices");
    } catch (IOException e) {
      throw new IOException("Heddle has no devices for " + id + ": " + e.getMessage(), e);
    } finally {
      // A kill can finish the container while this thread still asks.
      if (container.getContainerState() == ContainerState.DONE) {
        mentioned.add(id);
        release(id);
      }
    }
  }

  /** Never blocks. */
  void release(ContainerId id) {
    agent.tell(() -> mentioned.remove(id) ? Messages.of("release").put("container", id.toString()) : null);
  }

  static boolean isStopping(Container container) {
    ContainerState state = container.getContainerState();
    return state == ContainerState.KILLING || container.isContainerInFinalStates();
  }

  private JsonNode askUntilAssigned(Container container, ObjectNode request) throws IOException, InterruptedException {
    ObjectNode question = Messages.of("assign");
    question.set("request", request);
    long deadline = Time.monotonicNow() + deviceWaitMillis;
    for (long pause = 5; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MILLIS)) {
      JsonNode answer = agent.ask(question, () -> !isStopping(container));
      String type = answer.path("type").asText();
      if (type.equals("assigned")) {
        return answer;
      } else if (type.equals("needsJob")) {
        request.set("job", jobs.describe(container.getContainerId().getApplicationAttemptId().getApplicationId()));
      } else if (type.equals("busy") && Time.monotonicNow() < deadline) {
        Thread.sleep(pause);
      } else {
        throw new IOException(answer.path("problem").asText());
      }
    }
  }

  private ObjectNode counts(Container container) {
    ObjectNode counts = Messages.JSON.createObjectNode();
    for (String resource : settings.resources) {
      int count = DeviceMappingManager.getRequestedDeviceCount(resource, container.getResource());
      if (count > 0) {
        counts.put(resource, count);
      }
    }
    return counts;
  }

  private ObjectNode hello(Configuration conf) throws IOException {
    ObjectNode hello = Messages.hello().put("executor", mode.wireName).put("revision", settings.revision);
    settings.resources.forEach(hello.putArray("resources")::add);
    if (mode != Mode.STOCK) {
      hello.put("scriptRunner", ScriptRunner.start(conf));
    }
    if (mode != Mode.DEFAULT) {
      hello.put("cgroupHierarchy", conf.get(YarnConfiguration.NM_LINUX_CONTAINER_CGROUPS_HIERARCHY, "/hadoop-yarn"));
      hello.put("yarnDeviceCgroups", conf.getTrimmedStrings(YarnConfiguration.NM_RESOURCE_PLUGINS).length > 0
          || conf.getBoolean(YarnConfiguration.NM_PLUGGABLE_DEVICE_FRAMEWORK_ENABLED, false));
    }
    return hello;
  }

  private ObjectNode snapshot() {
    // ContainerManagerImpl sets the node's id once it has read every container back, and announces that to nobody.
    while (context.getNodeId() == null) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
    }
    Resource size = NodeManagerHardwareUtils.getNodeResources(context.getConf());
    ObjectNode snapshot = Messages.of("snapshot").put("nodeId", context.getNodeId().toString());
    ArrayNode containers =
        snapshot.put("memoryMb", size.getMemorySize()).put("vcores", size.getVirtualCores()).putArray("containers");
    for (Container container : context.getContainers().values()) {
      if (container.getContainerState() == ContainerState.DONE) {
        continue;
      }
      ObjectNode devices = Records.of(container);
      boolean asks = asksForDevices(container);
      if (asks || devices.size() > 0) {
        mentioned.add(container.getContainerId());
      }
      Integer pid = new PidFile(context, container.getContainerId()).read();
      containers.add(Records.identity(container).put("asks", asks).put("pid", pid).<JsonNode>set("devices", devices));
    }
    return snapshot;
  }
}
