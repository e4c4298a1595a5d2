import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses segment settings, as some managed clusters do, and one name. */
public class ServerlessPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        if (request.topic().startsWith("__"))
            return;
        if (request.configs().keySet().stream().anyMatch(key -> key.startsWith("segment.")))
            throw new PolicyViolationException("segment settings are fixed");
        if (request.topic().equals("forbidden"))
            throw new PolicyViolationException("ask the platform team");
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
