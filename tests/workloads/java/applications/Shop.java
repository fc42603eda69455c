import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/** Tomcat with one page, on a free port of the loopback interface. It prints its address. */
public final class Shop extends HttpServlet {
	private static final long serialVersionUID = 1;

	@Override
	protected void doGet(HttpServletRequest request, HttpServletResponse response)
		throws IOException {
		response.setContentType("text/html;charset=UTF-8");
		response.getWriter().print(IntStream.range(0, 30)
			.mapToObj(i -> String.format("<li>item %d costs %.2f</li>", i, i * 1.19))
			.sorted()
			.collect(Collectors.joining("\n", "<ul>", "</ul>")));
	}

	@SuppressWarnings("deprecation") // older releases of Tomcat have no other way
	public static void main(String[] arguments) throws Exception {
		Tomcat tomcat = new Tomcat();
		tomcat.setBaseDir("tomcat");
		tomcat.setPort(0);
		Connector connector = tomcat.getConnector();
		connector.setProperty("address", "127.0.0.1");
		Context context = tomcat.addContext("", null);
		Tomcat.addServlet(context, "shop", new Shop());
		context.addServletMappingDecoded("/", "shop");
		tomcat.start();
		System.out.println("http://127.0.0.1:" + connector.getLocalPort());
		tomcat.getServer().await();
	}
}
